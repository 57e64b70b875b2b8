"""Reads OpenTelemetry's spans as model calls and tool runs, with a small reader for each convention."""
