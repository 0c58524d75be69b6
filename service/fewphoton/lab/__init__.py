"""What the product does: import, learn, design, measure. `lab.Lab` puts the parts together.

Nothing is imported here, so that a worker process loads only the mathematics.
"""
