"""The compiled core. docs/architecture.md says how its parts fit together."""
