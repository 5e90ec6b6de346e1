"""The tables of ../../lib/catalog.sql."""

from django.db import models


class Product(models.Model):
    name = models.TextField()

    class Meta:
        db_table = "products"


class OrderLine(models.Model):
    order_id = models.IntegerField()
    product = models.ForeignKey(Product, models.CASCADE)

    class Meta:
        db_table = "order_lines"
