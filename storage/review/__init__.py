"""What a person does about suspect segments: list them, take them again, and accept them."""
