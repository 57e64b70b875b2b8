"""Reading what is stored in bulk: totals, pages, walks and the state graph."""
