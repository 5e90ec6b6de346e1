"""A product page with Redis in front of MySQL, a stampede bug, and its fix.

Settings come from the environment; see shop.yaml. FIXED=1 takes the fix.
"""

import json
import os
import queue
import threading
from concurrent.futures import Future
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pymysql
import redis

TTL_SECONDS = 3600
POOL_SIZE = int(os.environ.get("POOL_SIZE", "10"))
POOL_WAIT_SECONDS = 0.7
# Stands for the joins and sums of a real page.
QUERY_SECONDS = 0.2


def render(sku: str, name: str, cents: int) -> bytes:
    return json.dumps({"sku": sku, "name": name, "cents": cents}).encode()


class Database:
    """A pool of connections, and a count of the queries asked of it."""

    def __init__(self) -> None:
        self.demand = 0
        self.lock = threading.Lock()
        self.idle: queue.Queue[pymysql.Connection[pymysql.cursors.Cursor]]
        self.idle = queue.Queue()
        for _ in range(POOL_SIZE):
            self.idle.put(pymysql.connect(
                host="127.0.0.1", port=int(os.environ["DB_PORT"]),
                user="app", password=os.environ["DB_PASSWORD"],
                database="app", autocommit=True))

    def pages(self, query: str, *args: str | float) -> dict[str, bytes]:
        with self.lock:
            self.demand += 1
        connection = self.idle.get(timeout=POOL_WAIT_SECONDS)
        try:
            connection.ping(reconnect=True)
            with connection.cursor() as cursor:
                cursor.execute(query, args)
                return {row[0]: render(*row[:3]) for row in cursor.fetchall()}
        finally:
            self.idle.put(connection)

    def page(self, sku: str) -> bytes | None:
        return self.pages(
            "SELECT sku, name, cents, SLEEP(%s) FROM products WHERE sku = %s",
            QUERY_SECONDS, sku).get(sku)

    def all_pages(self) -> dict[str, bytes]:
        return self.pages("SELECT sku, name, cents FROM products")


class Shop:
    """Plain cache-aside: every request that misses asks the database."""

    def __init__(self) -> None:
        self.database = Database()
        self.cache = redis.Redis.from_url(
            os.environ["REDIS_URL"], socket_timeout=1)
        self.warm(self.database.all_pages())

    def warm(self, pages: dict[str, bytes]) -> None:
        for sku, page in pages.items():
            self.cache.set(f"product:{sku}", page, ex=TTL_SECONDS)

    def page(self, sku: str) -> bytes | None:
        try:
            return self.cache.get(f"product:{sku}") or self.rebuild(sku)
        except redis.RedisError:
            return self.without_cache(sku)

    def rebuild(self, sku: str) -> bytes | None:
        page = self.database.page(sku)
        if page:
            self.warm({sku: page})
        return page

    def without_cache(self, sku: str) -> bytes | None:
        return self.database.page(sku)


class FixedShop(Shop):
    """One rebuild of a page at a time, and old copies while Redis is away."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.rebuilds: dict[str, Future[bytes | None]] = {}
        self.copies: dict[str, bytes] = {}
        super().__init__()

    def warm(self, pages: dict[str, bytes]) -> None:
        self.copies.update(pages)
        super().warm(pages)

    def rebuild(self, sku: str) -> bytes | None:
        mine: Future[bytes | None] = Future()
        with self.lock:
            running = self.rebuilds.setdefault(sku, mine)
        if running is mine:
            try:
                # Another rebuild may have ended since this request missed.
                mine.set_result(
                    self.cache.get(f"product:{sku}") or super().rebuild(sku))
            except Exception as error:
                mine.set_exception(error)
            with self.lock:
                del self.rebuilds[sku]
        return running.result()

    def without_cache(self, sku: str) -> bytes | None:
        return self.copies.get(sku) or super().without_cache(sku)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Server"

    def do_GET(self) -> None:
        status, body = self.answer(self.server.shop)
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def answer(self, shop: Shop) -> tuple[int, bytes]:
        if self.path == "/health":
            return 200, b"ok\n"
        if self.path == "/metrics":
            return 200, b"shop_db_requests_total %d\n" % shop.database.demand
        if self.headers["Authorization"] != self.server.authorization:
            return 401, b"who are you?\n"
        try:
            page = shop.page(self.path.removeprefix("/products/"))
        except (queue.Empty, pymysql.Error):
            return 503, b"the database is busy\n"
        return (200, page) if page else (404, b"no such product\n")


class Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, shop: Shop) -> None:
        self.shop = shop
        self.authorization = "Bearer " + os.environ["SHOP_TOKEN"]
        super().__init__(("127.0.0.1", int(os.environ["PORT"])), Handler)


if __name__ == "__main__":
    fixed = os.environ.get("FIXED") == "1"
    Server(FixedShop() if fixed else Shop()).serve_forever()
