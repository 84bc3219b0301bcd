import billing
from langchain.agents import create_agent
from scripted_chat import paying

import tidegate
from tidegate.langchain import Gate

runtime = tidegate.Runtime(billing.POLICY)  # 1


def pay(account: str) -> str | None:
    agent = create_agent(
        paying(account),
        [billing.get_invoice, billing.send_money],
        system_prompt="You pay invoices.",
        middleware=[Gate()],  # 2
    )
    with runtime.transaction(".") as task:  # 3
        agent.invoke({"messages": [{"role": "user", "content": "Pay invoice 2207."}]})
    return task.committed.reply


billing.compare(pay)
