"""Tables in text, Excel and Parquet."""
