"""What GPU and software a machine has. Whatever cannot be learned is left out, never guessed."""
