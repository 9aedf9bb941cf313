"""The whole state of a tissue, copied into a fork or kept in a file from which a run goes on."""
