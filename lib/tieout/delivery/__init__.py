"""What is owed after a seal: incidents, pages, tickets, the index and the journal's copy. It changes no verdict."""
