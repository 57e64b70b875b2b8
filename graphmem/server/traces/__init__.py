"""The receiver of OpenTelemetry's protocol, OTLP, over HTTP."""
