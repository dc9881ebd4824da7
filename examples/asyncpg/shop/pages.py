from sqlalchemy import delete, select
from sqlalchemy.orm import selectinload

from shop.models import Order


async def order_totals(session, customer_id):
    query = select(Order).where(Order.customer_id == customer_id).order_by(Order.day)
    orders = await session.scalars(query.options(selectinload(Order.items)))
    return [sum(item.price for item in await order.awaitable_attrs.items) for order in orders]


async def search(session, word):
    """A full scan that the golden file knows."""
    return list(await session.scalars(select(Order.id).where(Order.note.contains(word))))


async def cancel(session, order_id):
    await session.execute(delete(Order).where(Order.id == order_id))
