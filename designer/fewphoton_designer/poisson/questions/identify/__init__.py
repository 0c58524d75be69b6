"""Which chemical is it?"""
