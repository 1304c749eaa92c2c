"""Find out which hospital is worth merging data with, without anybody showing their data."""
