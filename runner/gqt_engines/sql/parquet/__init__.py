"""What DataFusion and Spark have in common: tables that are Parquet files, and no indexes."""
