"""What is made only on request: Markdown, rules, structured data and PDF text, all in a sandbox."""
