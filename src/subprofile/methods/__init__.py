"""The methods: arrays in, arrays out, no files."""
