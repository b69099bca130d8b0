"""What an operator runs and watches. An embedded provider loads none of it."""
