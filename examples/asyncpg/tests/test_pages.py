"""SHOP_DATABASE_URL names a PostgreSQL database. Each test makes tables, and rolls them back."""

import os
from datetime import date
from unittest import IsolatedAsyncioTestCase

from sqlalchemy import make_url
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from shop import pages
from shop.models import Base, Item, Order


class PagesTest(IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        url = make_url(os.environ["SHOP_DATABASE_URL"]).set(drivername="postgresql+asyncpg")
        engine = create_async_engine(url)
        self.addAsyncCleanup(engine.dispose)
        connection = await self.enterAsyncContext(engine.connect())
        await connection.run_sync(Base.metadata.create_all)
        self.session = await self.enterAsyncContext(AsyncSession(connection))
        self.session.add_all(
            Order(id=n, customer_id=7, day=date(2024, 1, n), note=f"n{n}", items=[Item(price=n)])
            for n in (1, 2, 3)
        )
        await self.session.flush()
        self.session.expunge_all()

    async def test_order_totals(self):
        assert await pages.order_totals(self.session, 7) == [1, 2, 3]

    async def test_search(self):
        assert await pages.search(self.session, "2") == [2]

    async def test_cancel(self):
        await pages.cancel(self.session, 1)
        assert await pages.search(self.session, "1") == []
