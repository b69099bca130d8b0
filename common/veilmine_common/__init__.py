"""What both parties need. Not a public interface."""
