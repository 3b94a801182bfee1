"""Trains and evaluates the parts net and the expression net."""
