"""What is the value of a property, by a calibration on samples where it is known?"""
