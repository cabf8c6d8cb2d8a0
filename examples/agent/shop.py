"""A support agent for a shop. `evalfw experiment=agent` tests it from this folder, given OPENAI_API_KEY."""

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

ORDERS = {17: "delivered", 23: "in transit"}
RULES = "You help a shop's customers. Ask for the order's number if you lack it. Refund only delivered orders."


def order_status(order: int) -> str:
    """Where an order is."""
    return f"Order {order} is {ORDERS[order]}." if order in ORDERS else f"Error: there is no order {order}."


def refund(order: int) -> str:
    """Pays an order back."""
    return f"Order {order} is refunded." if ORDERS.get(order) == "delivered" else "Error: it was not delivered."


def build(model: str = "openai:gpt-6-luna"):
    return create_agent(model, [order_status, refund], system_prompt=RULES, checkpointer=InMemorySaver())
