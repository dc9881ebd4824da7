"""Apache Spark, over the fixture as Parquet files."""

from gqt_engines.spark.engine import SparkEngine
