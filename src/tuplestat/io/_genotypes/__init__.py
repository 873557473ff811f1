"""From a file of genotypes to a `Table`.

A *variant* is a factor with a place, which is a chromosome and a position, and with alleles. A
*call* is one subject's genotype there. A *file set* is a main file and its *companions*, such as a
.bed with its .bim and .fam. The *pedigree* is PLINK's six columns on each subject.

A *reader* takes the main file and a `VariantFilter`, and packs the wanted variants as it goes. It
chooses no subjects and judges no factors: `_data` does that, in the same way for every format. To
add a format, write its reader and give it a row in `_formats.FORMATS`.

    _formats           the formats by suffix; the files of a set, and of a study
    _bed, _ped, _pgen  the readers of PLINK's .bed; .ped and .raw; and .pgen
    _vcf, _bgen        the readers of VCF and BCF, and of BGEN
    _tables            any other file: a sheet, whose IDs and response are found by name
    _plink             the pedigree and the list of variants, which PLINK's formats share
    _sites             calls and dosages to planes, for the formats that come a site at a time
    _variants          names, places and genotype labels, and the filter
    _combine           one table of several files'
    _isolated          a process of its own for each reader that calls a C library
    _calls             the compiled loops over calls
"""
