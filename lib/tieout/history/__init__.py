"""Works out days, items, incidents, the journal and the quarter from sealed records. It does no I/O."""
