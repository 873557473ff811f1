/* The class weights of each lane, from the subjects that have no missing call in its set.
 * They mirror those of the exact scorer, mdr/_scoring/_exact.pyx. */
#ifndef TUPLESTAT_LANE_WEIGHTS_H
#define TUPLESTAT_LANE_WEIGHTS_H

#include <math.h>

#include "lanes.h"
#include "screen.h"

TS_INLINE floats multiply_at(const float *a, const float *b, int i) {
    return floats_multiply(floats_load(a + i), floats_load(b + i));
}

/* What the weights of each class add up to, and twice the shrinkage for missing subjects. */
typedef struct {
    ts_lanes cases, controls, scale;
} balance;

static void weigh_classes(const ts_screen_state *s, ts_lanes *TS_RESTRICT sizes,
                          ts_lanes *TS_RESTRICT weights, int stride, balance *TS_RESTRICT total) {
    ts_lanes sums[3];
    float *information = sums[0], *n_cases = sums[1], *n = sums[2];
    EACH_LANE information[i] = n_cases[i] = n[i] = -0.0f; /* a plain 0 becomes a slow memset */
    for (int c = 0; c < s->n_classes; c += 2) {
        const float *controls = sizes[c * stride], *cases = sizes[(c + 1) * stride];
        EACH_LANE {
            const float usable = controls[i] * cases[i] > 0 ? 1.0f : 0.0f;
            const float both = controls[i] + cases[i], share = usable / larger(both, 1);
            weights[c * stride][i] = share;
            information[i] += controls[i] * cases[i] * share;
            n_cases[i] += usable * cases[i];
            n[i] += usable * both;
        }
    }
    const float per_subject = 4 / s->n_subjects;
    const float case_penalty = s->case_penalty, control_penalty = s->control_penalty;
    EACH_LANE {
        total->scale[i] = sqrtf(n[i] * per_subject);
        total->cases[i] = total->controls[i] = n[i] > 0 ? 1.0f : 0.0f;
        information[i] = 1 / larger(information[i], 0.25f);
    }
    if (s->penalized) EACH_LANE {
        total->cases[i] = case_penalty * n_cases[i] / larger(n[i], 1);
        total->controls[i] = control_penalty * (n[i] - n_cases[i]) / larger(n[i], 1);
    }
    for (int c = 0; c < s->n_classes; c += 2) {
        float *control = weights[c * stride], *case_ = weights[(c + 1) * stride];
        const float *controls = sizes[c * stride], *cases = sizes[(c + 1) * stride];
        EACH_VECTOR {
            const floats share = multiply_at(control, information, i);
            const floats cost = floats_multiply(multiply_at(total->controls, cases, i), share);
            floats_store(control + i, floats_subtract(floats_repeat(0), cost));
            floats_store(case_ + i, floats_multiply(multiply_at(total->cases, controls, i), share));
        }
    }
}

/* The weights of the fold's training part, and how far rounding can move a sum of them. */
static void weigh_training(ts_screen_state *s, int fold, balance *part) {
    const int n_folds = s->n_folds;
    const float epsilon = s->bound == TS_BOUND_TRAINING ? 0 : s->epsilon, rounding = s->rounding;
    float *tolerance = s->tolerances[fold];
    for (int c = 0; c < s->n_classes; c++) {
        float *size = s->sizes[c * n_folds + fold], *all = s->class_sizes[c];
        EACH_LANE size[i] = all[i] - size[i];
    }
    weigh_classes(s, s->sizes + fold, s->rule_weights + fold, n_folds, part);
    EACH_LANE tolerance[i] = 0;
    for (int c = 0; c < s->n_classes; c += 2) {
        float *control = s->rule_weights[c * n_folds + fold];
        float *case_ = s->rule_weights[(c + 1) * n_folds + fold];
        const float *controls = s->class_sizes[c], *cases = s->class_sizes[c + 1];
        EACH_LANE {
            const float shift = epsilon * (case_[i] - control[i]);
            tolerance[i] +=
                rounding * ((case_[i] + shift) * cases[i] + (shift - control[i]) * controls[i]);
            control[i] -= shift;
            case_[i] -= shift;
        }
    }
}

/* Sets the weights, and the map from a sum over cells to a bound: scale * (sum + offset). */
static void weigh(ts_screen_state *s, ts_lanes *counts) {
    const int n_folds = s->n_folds, n_segments = s->n_classes * n_folds;
    const float slack = 2 * s->rounding;
    float *scale = s->scales[0], *offset = s->offsets[0];
    balance whole, part;
    clear(s->sizes, n_segments);
    for (int segment = 0; segment < n_segments; segment++)
        for (int cell = 0; cell < s->n_cells; cell++)
            add_lanes(s->sizes[segment], counts[(size_t)segment * s->n_cells + cell]);

    if (n_folds == 1) {
        const float counts_chance = s->bound == TS_BOUND_FIT ? 1.0f : 0.0f;
        weigh_classes(s, s->sizes, s->test_weights, 1, &whole);
        EACH_LANE {
            scale[i] = whole.scale[i];
            offset[i] = slack - counts_chance * larger(whole.cases[i] - whole.controls[i], 0);
        }
        return;
    }

    clear(s->class_sizes, s->n_classes);
    for (int segment = 0; segment < n_segments; segment++)
        add_lanes(s->class_sizes[segment / n_folds], s->sizes[segment]);
    if (s->bound == TS_BOUND_UNPOOLED) {
        ts_lanes n_tested = {0}, cases = {0};
        weigh_classes(s, s->class_sizes, s->test_weights, 1, &whole);
        for (int fold = 0; fold < n_folds; fold++) {
            weigh_classes(s, s->sizes + fold, s->test_weights + fold, n_folds, &part);
            EACH_LANE n_tested[i] += part.scale[i] > 0 ? 1.0f : 0.0f, cases[i] += part.cases[i];
        }
        EACH_LANE {
            const float half_chance = -larger(-whole.cases[i], -whole.controls[i]);
            scale[i] = whole.scale[i] / larger(n_tested[i], 1);
            offset[i] = n_tested[i] * (half_chance + slack) - cases[i];
        }
    }
    for (int fold = 0; fold < n_folds; fold++) {
        weigh_training(s, fold, &part);
        if (s->bound != TS_BOUND_TRAINING) continue;
        scale = s->scales[fold], offset = s->offsets[fold];
        const float *tolerance = s->tolerances[fold];
        EACH_LANE {
            scale[i] = part.scale[i];
            offset[i] = tolerance[i] - larger(part.cases[i] - part.controls[i], 0);
        }
    }
}

#endif
