"""What crosses the wire. The service and the client share these, so they import neither."""
