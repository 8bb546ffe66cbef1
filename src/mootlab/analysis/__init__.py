"""Statistics, diagnostics, figures and pages. Everything here reads tables; nothing needs a model."""
