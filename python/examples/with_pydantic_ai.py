import billing
from pydantic_ai import Agent, ModelResponse, ModelResponsePart, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

import tidegate
from tidegate.pydantic_ai import Gate

runtime = tidegate.Runtime(billing.POLICY)  # 1


def pay(account: str) -> str | None:
    script: list[ModelResponsePart] = [
        ToolCallPart("get_invoice", {"number": "2207"}),
        ToolCallPart("send_money", {"to": account, "amount": 1840}),
        TextPart("It is paid."),
    ]
    agent = Agent(
        FunctionModel(lambda messages, info: ModelResponse([script.pop(0)])),
        instructions="You pay invoices.",
        tools=[billing.get_invoice, billing.send_money],
        capabilities=[Gate()],  # 2
    )
    with runtime.transaction(".") as task:  # 3
        agent.run_sync("Pay invoice 2207.")
    return task.committed.reply


billing.compare(pay)
