"""Models, designs, and studies of how good they are."""
