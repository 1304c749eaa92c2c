"""What every role needs. Imports no role."""
