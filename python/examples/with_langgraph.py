import billing
from langchain_core.messages import HumanMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from scripted_chat import paying

import tidegate
from tidegate.langgraph import gate_model, gate_tools

runtime = tidegate.Runtime(billing.POLICY)  # 1


def pay(account: str) -> str | None:
    model = gate_model(paying(account).bind_tools([billing.get_invoice, billing.send_money]))  # 2
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", gate_tools([billing.get_invoice, billing.send_money]))  # 3
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    with runtime.transaction(".") as task:  # 4
        graph.compile().invoke(MessagesState(messages=[HumanMessage("Pay invoice 2207.")]))
    return task.committed.reply


billing.compare(pay)
