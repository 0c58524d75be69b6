"""How much is there of each chemical?"""
