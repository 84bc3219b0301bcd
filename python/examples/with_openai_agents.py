import billing
from agents import Agent, Runner, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call

import tidegate
from tidegate.openai_agents import gate

runtime = tidegate.Runtime(billing.POLICY)  # 1


def pay(account: str) -> str | None:
    model = ScriptedModel(
        [
            [function_call("get_invoice", {"number": "2207"}, call_id="1")],
            [function_call("send_money", {"to": account, "amount": 1840}, call_id="2")],
            [assistant_message("It is paid.")],
        ]
    )
    tools = [function_tool(billing.get_invoice), function_tool(billing.send_money)]
    agent = Agent(name="Clerk", instructions="You pay invoices.", model=model, tools=[*tools])
    with runtime.transaction(".") as task:  # 2
        Runner.run_sync(gate(agent), "Pay invoice 2207.")  # 3
    return task.committed.reply


billing.compare(pay)
