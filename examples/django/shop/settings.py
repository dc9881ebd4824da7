"""The tests run on SQLite or, if SHOP_DATABASE_URL is set, on that PostgreSQL or MySQL server."""

import os
from urllib.parse import parse_qsl, unquote, urlsplit

SECRET_KEY = "only an example"
INSTALLED_APPS = ["shop"]
ROOT_URLCONF = "shop.views"
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}

url = os.environ.get("SHOP_DATABASE_URL", "")
if url.startswith("mysql:"):
    parts = urlsplit(url)
    DATABASES["default"] = {
        "ENGINE": "django.db.backends.mysql",
        "NAME": parts.path.lstrip("/") or "shop",
        "USER": parts.username,
        "PASSWORD": unquote(parts.password or ""),
        "HOST": parts.hostname,
        "PORT": parts.port,
        "OPTIONS": dict(parse_qsl(parts.query)),
    }
elif url:
    from psycopg.conninfo import conninfo_to_dict

    options = conninfo_to_dict(url)
    DATABASES["default"] = {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": options.pop("dbname"),
        "OPTIONS": options,
    }
