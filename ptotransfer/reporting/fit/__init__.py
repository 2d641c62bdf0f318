"""What `fit`, `validate` and `test` show. Each function takes the result that `--json` prints."""
