import billing

import tidegate

get_invoice = tidegate.tool(billing.get_invoice)
send_money = tidegate.tool(billing.send_money)
runtime = tidegate.Runtime(billing.POLICY)


def pay(account: str) -> str | None:
    with runtime.transaction(".") as task:
        task.user("Pay invoice 2207.")
        get_invoice("2207")  # a read: it runs now
        send_money(account, 1840)  # an effect: it runs at the end of the block, if the task passes
        task.reply("It is paid.")
    return task.committed.reply


billing.compare(pay)
