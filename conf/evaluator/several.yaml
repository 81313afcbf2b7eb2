# Holds the choices of a list, such as evaluator=[mae,f1], each under its own name.
{}
