"""Scores FOLDER/rows.parquet with the first version of NAME on a local Spark, as docs/deployment.md shows."""

import sys

import mlflow.pyfunc
from pyspark.sql import SparkSession
from pyspark.sql.functions import struct

name, folder = sys.argv[1:]
settings = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1", "spark.local.dir": folder}
spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
model = mlflow.pyfunc.spark_udf(spark, f"models:/{name}/1")
rows = spark.read.parquet(f"{folder}/rows.parquet")
rows.withColumn("reply", model(struct("*"))).select("patient_id", "reply.*").write.parquet(f"{folder}/scored")
spark.stop()
