import pyarrow as pa
import pytest
from pyarrow import parquet
from pyspark.sql import SparkSession


@pytest.fixture(scope="session")
def spark():
    session = (
        SparkSession.builder.master("local[*]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        # Every table of a test is small enough to broadcast. Now only the job's hints decide.
        .config("spark.sql.autoBroadcastJoinThreshold", "-1")
        .getOrCreate()
    )
    yield session
    session.stop()


@pytest.fixture
def lake(tmp_path):
    orders = {
        "id": range(70),
        "shop_id": [n % 2 for n in range(70)],
        "total": [10] * 70,
        "day": [n % 7 for n in range(70)],
    }
    parquet.write_to_dataset(pa.table(orders), tmp_path / "orders", partition_cols=["day"])
    shops = {"shop_id": [0, 1], "name": ["North", "South"], "country": ["NO", "PT"]}
    parquet.write_to_dataset(pa.table(shops), tmp_path / "shops")
    return str(tmp_path)
