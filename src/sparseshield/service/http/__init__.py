"""The service's HTTP interface. Each module of routes has `add_routes(app, service)`."""
