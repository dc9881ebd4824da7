"""One day's revenue in each country."""

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sf


def daily_revenue(spark: SparkSession, lake: str, day: int) -> DataFrame:
    orders = spark.read.parquet(f"{lake}/orders").where(sf.col("day") == day)
    shops = spark.read.parquet(f"{lake}/shops")
    return (
        orders.join(sf.broadcast(shops), "shop_id")
        .groupBy("country")
        .agg(sf.sum("total").alias("revenue"))
    )
