"""A site's table in, validated rows out."""
