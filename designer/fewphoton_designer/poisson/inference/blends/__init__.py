"""Blends of library chemicals in the posterior.

Around a full fit the counts are nearly `linear` in every chemical's amount. That makes it cheap to weigh many `subsets`
of the library, which `weighing` does around the best match and then around the best blend. `impurity` bounds the rest.
"""
