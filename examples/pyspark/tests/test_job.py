from sales.job import daily_revenue


def test_daily_revenue(plans, spark, lake):
    planned = plans.explain(daily_revenue(spark, lake, day=3))
    planned.check(
        "scan orders: pruned by day",
        "scan orders: partitions <= 1",
        "join orders shops: broadcast",
        "shuffles <= 1",
    )
    assert planned == plans.snapshot
