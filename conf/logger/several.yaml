# Holds the choices of a list, such as logger=[csv,wandb], each under its own name.
{}
