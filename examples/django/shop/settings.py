"""Django's settings. The addresses come from the environment."""

import os
import secrets

SECRET_KEY = secrets.token_hex()
ALLOWED_HOSTS = ["127.0.0.1"]
INSTALLED_APPS = ["shop"]
ROOT_URLCONF = "shop.views"
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
# Sets Content-Length, so that connections are kept without chunking.
MIDDLEWARE = ["django.middleware.common.CommonMiddleware"]

DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "HOST": "127.0.0.1",
        "PORT": os.environ["DB_PORT"],
        "NAME": "postgres",
        "USER": "app",
        "PASSWORD": os.environ["DB_PASSWORD"],
        "CONN_MAX_AGE": None,
    },
}

CACHES = {
    "default": {
        "BACKEND": "django_redis.cache.RedisCache",
        "LOCATION": f"redis://127.0.0.1:{os.environ['REDIS_PORT']}",
        "TIMEOUT": int(os.environ.get("CACHE_TTL", "3600")),
        "OPTIONS": {
            "PASSWORD": os.environ.get("REDIS_PASSWORD"),
            "SOCKET_CONNECT_TIMEOUT": 1,
            "SOCKET_TIMEOUT": 1,
            # Without Redis, every request goes to the database.
            "IGNORE_EXCEPTIONS": True,
        },
    },
}
