"""Tables as spreadsheets save and open them: reading a sweep's, and writing results."""
