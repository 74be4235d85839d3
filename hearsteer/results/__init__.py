"""What becomes of trials on the analysis PC: fits, reports and exports."""
