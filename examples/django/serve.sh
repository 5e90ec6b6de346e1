#!/bin/sh
# Serves the shop. Each thread keeps one connection to the database.
cd "$(dirname "$0")" || exit
export DJANGO_SETTINGS_MODULE=shop.settings PYTHONDONTWRITEBYTECODE=1
exec "$PYTHON" -m gunicorn --bind "127.0.0.1:$PORT" --threads "${WORKERS:-32}" --keep-alive 600 \
	--graceful-timeout 1 --log-level warning 'django.core.wsgi:get_wsgi_application()'
