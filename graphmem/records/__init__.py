"""What users pass and get: steps, questions, advice and reports."""
