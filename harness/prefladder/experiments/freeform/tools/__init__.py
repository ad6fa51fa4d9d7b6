"""What an agent can do: run commands in a sandbox, search the web and fetch pages."""
