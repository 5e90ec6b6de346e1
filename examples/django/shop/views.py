"""A product page. All of its caching is Django's cache_page."""

from django.core.cache import cache
from django.db.models import Count
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from django.views.decorators.cache import cache_page

from shop.models import OrderLine, Product


def product_page(request: HttpRequest, product_id: int) -> HttpResponse:
    product = get_object_or_404(Product, id=product_id)
    orders = OrderLine.objects.filter(product=product).values("order_id")
    also_bought = (
        OrderLine.objects.filter(order_id__in=orders)
        .exclude(product=product)
        .values_list("product__name", flat=True)
        .annotate(orders=Count("order_id", distinct=True))
        .order_by("-orders")[:10])
    return JsonResponse(
        {"name": product.name, "also_bought": list(also_bought)})


def health(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok\n")


cached = cache_page(cache.default_timeout)
urlpatterns = [
    path("products/<int:product_id>", cached(product_page)),
    path("health", health),
]
