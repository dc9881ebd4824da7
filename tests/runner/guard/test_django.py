"""Whose statement it is, and where it is laid, when Django itself does the sending."""

import json

import pytest

from support import Project

SETTINGS = """
import os

SECRET_KEY = "test"
INSTALLED_APPS = ["shop"]
ROOT_URLCONF = "shop.views"
MIDDLEWARE = ["shop.views.middleware"]
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
REST_FRAMEWORK = {"UNAUTHENTICATED_USER": None, "DEFAULT_AUTHENTICATION_CLASSES": []}
DATABASES = {"other": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
DATABASES["default"] = dict(DATABASES["other"])
if url := os.environ["URL"]:
    from psycopg.conninfo import conninfo_to_dict

    options = conninfo_to_dict(url)
    DATABASES["default"] = {
        "ENGINE": "django.db.backends.postgresql", "NAME": options.pop("dbname"), "OPTIONS": options
    }
"""
MODELS = """
from django.db import models

class Orders(models.QuerySet):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)

class Visible(models.Manager.from_queryset(Orders)):
    def get_queryset(self):
        return super().get_queryset().exclude(pk=0)

class Customer(models.Model):
    name = models.TextField()

class Order(models.Model):
    customer = models.ForeignKey(Customer, models.CASCADE)
    state = models.TextField(choices=[("a", "a")], default="a", db_index=True)
    objects = Visible()
    for name in "listed served awaited returned threaded aliased weak by_test".split():
        locals()[name] = models.IntegerField(default=1)
"""
VIEWS = """
import asyncio
from concurrent.futures import ThreadPoolExecutor

from django.db import connections
from django.http import JsonResponse
from django.urls import path
from django.views.generic import ListView
from rest_framework import renderers, serializers, viewsets

from shop.models import Customer, Order

def middleware(get_response):
    return lambda request: get_response(request)

class OrderList(ListView):
    queryset = Order.objects.filter(listed=1)

class OrderSerializer(serializers.Serializer):
    customer = serializers.CharField(source="customer.name")

class OrderViewSet(viewsets.ReadOnlyModelViewSet):
    serializer_class = OrderSerializer
    renderer_classes = [renderers.JSONRenderer]

    def get_queryset(self):
        return Order.objects.filter(served=1)

async def names(request):
    orders = [order async for order in Order.objects.filter(awaited=1)]
    found = [await Customer.objects.aget(pk=order.customer_id) for order in orders]
    return JsonResponse({"names": [customer.name for customer in found]})

async def gathered(request):
    await asyncio.gather(*(Customer.objects.aget(pk=n) for n in (1, 2, 3)))
    return JsonResponse({})

def one(request, pk):
    return JsonResponse({"name": Customer.objects.get(pk=pk).name})

def recent():
    return Order.objects.filter(returned=1)

def elsewhere():
    Order.objects.using("other").filter(aliased=1).count()
    Order.objects.filter(state="a", weak=1).count()

def purge():
    for customer in Customer.objects.all():
        customer.delete()

def in_a_thread():
    def work():
        Order.objects.filter(threaded=1).count()
        connections.close_all()

    with ThreadPoolExecutor() as pool:
        pool.submit(work).result()

urlpatterns = [
    path("list", OrderList.as_view()),
    path("api", OrderViewSet.as_view({"get": "list"})),
    path("names", names),
    path("gathered", gathered),
    path("one/<int:pk>", one),
]
"""
TEMPLATE = """\
{% for order in object_list %}
  {{ order.customer.name }}
{% endfor %}
"""
TESTS = """
from django.test import TestCase

from shop import views
from shop.models import Customer, Order

class ShopTest(TestCase):
    databases = {"default", "other"}

    @classmethod
    def setUpTestData(cls):
        for n in (1, 2, 3):
            Order.objects.create(customer=Customer.objects.create(pk=n))

    def test_pages(self):
        with self.assertNumQueries(4):
            self.client.get("/list")
        for page in ("api", "names", "one/1", "one/2", "one/3"):
            assert self.client.get(f"/{page}").status_code == 200

    async def test_async_client(self):
        await self.async_client.get("/gathered")
        for n in (1, 2, 3):
            await self.async_client.get(f"/one/{n}")
            await Order.objects.filter(by_test=n).acount()

    def test_returned(self):
        assert [order.customer.pk for order in views.recent()] == [1, 2, 3]

    def test_its_own_queries(self):
        assert [order.customer.pk for order in Order.objects.filter(by_test=1)] == [1, 2, 3]
        assert views.recent().filter(by_test=2).count() == 0

    def test_elsewhere(self):
        views.elsewhere()
        views.purge()

def test_thread(transactional_db):
    views.in_a_thread()
"""


def at(fragment):
    [line] = [n for n, text in enumerate(VIEWS.lstrip().split("\n"), 1) if fragment in text]
    return f"shop/views.py:{line}"


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_each_finding_is_laid_to_the_application_s_own_line(request, tmp_path, engine):
    pytest.importorskip("rest_framework")
    project = Project(tmp_path / "project")
    project.write(
        "pytest.ini", "[pytest]\nDJANGO_SETTINGS_MODULE = shop.settings\npythonpath = .\n"
    )
    project.write("pyproject.toml", "")
    project.write("shop/__init__.py", "")
    project.write("shop/templates/shop/order_list.html", TEMPLATE)
    for name, text in {"settings": SETTINGS, "models": MODELS, "views": VIEWS}.items():
        project.write(f"shop/{name}.py", text.lstrip())
    project.write("shop/tests/test_shop.py", TESTS)
    url = request.getfixturevalue("server_url") if engine == "postgres" else ""
    ran = project.pytest("--gqt-guard", env={"URL": url})
    ran.failed("6 passed", 'in Order.Meta.indexes: models.Index(fields=["listed"])')
    findings = json.loads(project.gqt("findings", "--format=json").out)["findings"]
    template = "shop/templates/shop/order_list.html"
    assert sorted((one["kind"], *one["columns"], *one["senders"]) for one in findings) == sorted(
        [
            ("full scan", "listed", at("listed=1"), f"{template}:1"),
            ("repeat", "id", f"{template}:2"),
            ("full scan", "served", at("served=1"), at("class OrderViewSet")),
            ("repeat", "id", at("class OrderViewSet")),
            ("full scan", "awaited", at("awaited=1")),
            ("repeat", "id", at("await Customer")),
            ("repeat", "id", at("asyncio.gather")),
            ("full scan", "returned", at("returned=1")),
            ("repeat", "id", at("returned=1")),
            ("full scan", "threaded", at("threaded=1")),
            ("full scan", "aliased", at("aliased=1")),
            ("repeat", "id", at("customer.delete()")),
            ("weak probe", "weak", at("weak=1")),
        ]
    )
