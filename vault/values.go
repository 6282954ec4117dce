package vault

// Values decrypts every secret, in no order. If some cannot be decrypted, it
// returns the others with the error.
func (v *Vault) Values() ([]string, error) {
	secrets, err := v.read()
	if err != nil || len(secrets) == 0 {
		return nil, err
	}
	keys, err := v.keys() // after the secrets, so that a rekey in between does no harm
	if err != nil {
		return nil, err
	}
	values := make([]string, 0, len(secrets))
	for name, sealed := range secrets {
		value, openErr := keys.open(name, sealed)
		if openErr != nil {
			err = openErr
			continue
		}
		values = append(values, value)
	}
	return values, err
}
