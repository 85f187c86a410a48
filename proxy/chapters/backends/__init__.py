"""Model servers: reaching them, finding their window, counting with their tokenizer and reading their errors."""
